# reach-flow run workflows/fix-tests.yaml --session fix --model openai/gpt-4o-mini -i folder=path/to/project
# `reach-flow undo fix` puts back every file that the agent changed.
description: Run the tests, have an agent edit the code, and run them again until they pass.

inputs:
  folder: {type: path, description: The project. The agent may edit anything in it.}
  command: {type: list, default: [python3, -B, -m, unittest], description: The words of the test command.}

steps:
  - id: attempts
    repeat: {until: steps.tests.exit_code == 0, max: 5}
    steps:
      # The tests run code that a model wrote, so they run in the sandbox.
      - id: tests
        run: "{{ inputs.command }} 2>&1"
        cwd: "{{ inputs.folder }}"
        sandbox: {read: ["{{ inputs.folder }}"]}
        ok_codes: [0, 1]
        # A round is a record of the code as it was then, so later edits must not rerun it.
        rerun: never
        timeout: 10m

      - id: edit
        when: steps.tests.exit_code != 0
        agent:
          prompt: |
            The tests in {{ inputs.folder }} fail. Find the cause and correct the code, not the tests.

            {{ steps.tests.output[-6000:] }}
          tools: [list_files, search_files, read_file, edit_file]
          allow: {read: ["{{ inputs.folder }}"], write: ["{{ inputs.folder }}"]}
          approve: false
          max_iterations: 20

outputs:
  edits: "{{ steps.attempts.rounds | select | list }}"
