# reach-flow serve --public-host bot.example.com
# Give the robot https://bot.example.com/hooks/dingtalk-bot as the address for its messages.
description: Answer, in its DingTalk group, whoever mentions the robot.
inputs:
  question: {type: string}
  asker: {type: string}
secrets: [DINGTALK_APP_SECRET]
webhook:
  verify: dingtalk
  secret: DINGTALK_APP_SECRET
  session: "{{ body.msgId }}"
  inputs:
    question: "{{ body.text.content | trim }}"
    asker: "{{ body.senderNick }}"
steps:
  - id: answer
    llm:
      system: Answer briefly, in the language of the question.
      prompt: "{{ inputs.question }}"
  # Not to the message's `sessionWebhook`: DingTalk's signature does not cover the body.
  - id: reply
    workflow: workflows/alerts/dingtalk.yaml
    with: {text: "{{ inputs.asker }}: {{ steps.answer.output }}"}
