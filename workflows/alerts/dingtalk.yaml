description: Send a text to a DingTalk group's signed robot.
inputs:
  text: {type: string}
secrets: [DINGTALK_URL, DINGTALK_SECRET]
steps:
  - id: fitted
    python: workflows/alerts/alerting.py:for_dingtalk
    with: {text: "{{ inputs.text }}"}
  # A signature lasts an hour. As a secret it is made anew in each run, and is in no fingerprint.
  - id: signed
    python: workflows/alerts/alerting.py:signed_dingtalk_url
    secret: true
    rerun: always
  - id: send
    http:
      method: POST
      url: "{{ steps.signed.output }}"
      json: {msgtype: text, text: {content: "{{ steps.fitted.output }}"}}
    fail_if: output.errcode != 0
