# reach-flow run workflows/announce.yaml --session launch -i text="We open on Monday."
# Without a terminal it stops with exit code 3, and prints the command that approves it.
description: Send a message to each member of a list, once, after a person has approved it.

inputs:
  text: {type: string, description: The message.}
  members: {type: path, default: workflows/data/members.csv}

steps:
  - id: members
    read: "{{ inputs.members }}"

  - id: check
    approval:
      message: "Send \"{{ inputs.text }}\" to {{ steps.members.output | length }} members?"
      expires: 2d

  # A line in out/sent.log stands for a message. For a real one, use `http: {method: POST, ...}`.
  - id: send
    for_each: "{{ steps.members.output }}"
    as: member
    key: "{{ member.email }}"
    run: mkdir -p out; echo "<{{ member.email }}> {{ inputs.text }}" >> out/sent.log
    once:
      check: test -e out/sent.log && grep -qF "<{{ member.email }}> {{ inputs.text }}" out/sent.log

outputs:
  sent: "{{ steps.send.output | length }}"
  approved_by: "{{ steps.check.output.by }}"
