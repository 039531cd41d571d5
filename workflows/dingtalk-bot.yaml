# reach-flow serve --public-host bot.example.com
# Give the robot https://bot.example.com/hooks/dingtalk-bot as the address for its messages.
# In .env: DINGTALK_APP_SECRET, of the app whose robot is asked; DINGTALK_URL and DINGTALK_SECRET, of the
# group robot that answers.
description: Answer, in its DingTalk group, whoever mentions the robot.
inputs:
  question: {type: string}
  asker: {type: string}
  in_group: true
secrets: [DINGTALK_APP_SECRET]
webhook:
  verify: dingtalk
  secret: DINGTALK_APP_SECRET
  session: "{{ body.msgId }}"
  inputs:
    question: "{{ body.get('text', {}).get('content', '') | trim }}"
    asker: "{{ body.senderNick }}"
    in_group: "{{ body.conversationType == '2' }}"
steps:
  # The reply is public, so a private message gets none.
  - id: answer
    when: inputs.in_group and inputs.question != ''
    llm:
      system: Answer briefly, in the language of the question.
      prompt: "{{ inputs.question }}"
  # Not to the message's `sessionWebhook`: DingTalk's signature does not cover the body.
  - id: reply
    when: steps.answer.status == 'succeeded'
    workflow: workflows/alerts/dingtalk.yaml
    with: {text: "{{ inputs.asker }}: {{ steps.answer.output }}"}
