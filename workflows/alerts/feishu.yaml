description: Send a text to a Feishu or Lark group's custom bot.
inputs:
  text: {type: string}
secrets: [FEISHU_URL]
steps:
  - id: fitted
    python: workflows/alerts/alerting.py:for_feishu
    with: {text: "{{ inputs.text }}"}
  - id: send
    http:
      method: POST
      url: "{{ secrets.FEISHU_URL }}"
      json: {msg_type: text, content: {text: "{{ steps.fitted.output }}"}}
    fail_if: output.code != 0
