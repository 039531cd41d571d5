description: Send a text to a WeCom group's robot.
inputs:
  text: {type: string}
secrets: [WECOM_URL]
steps:
  - id: fitted
    python: workflows/alerts/alerting.py:for_wecom
    with: {text: "{{ inputs.text }}"}
  - id: send
    http:
      method: POST
      url: "{{ secrets.WECOM_URL }}"
      json: {msgtype: text, text: {content: "{{ steps.fitted.output }}"}}
    fail_if: output.errcode != 0
