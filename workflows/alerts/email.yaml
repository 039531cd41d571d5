description: Send a text by e-mail.
inputs:
  text: {type: string}
  sender: {type: string}
  to: {type: string, description: "Addresses, with commas between them."}
  subject: reach-flow alert
secrets: [SMTP_URL]
steps:
  - id: send
    python: workflows/alerts/alerting.py:send_mail
    with:
      sender: "{{ inputs.sender }}"
      to: "{{ inputs.to }}"
      subject: "{{ inputs.subject }}"
      text: "{{ inputs.text }}"
    once: true
    fail_if: output.error is not none
