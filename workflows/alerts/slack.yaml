description: Send a text to a Slack incoming webhook.
inputs:
  text: {type: string}
secrets: [SLACK_URL]
steps:
  - id: fitted
    python: workflows/alerts/alerting.py:for_slack
    with: {text: "{{ inputs.text }}"}
  - id: send
    http:
      method: POST
      url: "{{ secrets.SLACK_URL }}"
      json: {text: "{{ steps.fitted.output }}", mrkdwn: false}
    fail_if: output != 'ok'
