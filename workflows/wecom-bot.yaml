# reach-flow serve --public-host bot.example.com
# Give the smart robot https://bot.example.com/hooks/wecom-bot as its URL.
description: Answer, in a WeCom group, whoever mentions the robot.
inputs:
  question: {type: string}
  asker: {type: string}
secrets: [WECOM_TOKEN, WECOM_AES_KEY]
webhook:
  verify: wecom
  secret: WECOM_TOKEN
  key: WECOM_AES_KEY
  session: "{{ body.msgid }}"
  inputs:
    question: "{{ body.text.content | trim }}"
    asker: "{{ body['from'].userid }}"
steps:
  - id: answer
    llm:
      system: Answer briefly, in the language of the question.
      prompt: "{{ inputs.question }}"
  - id: reply
    workflow: workflows/alerts/wecom.yaml
    with: {text: "{{ inputs.asker }}: {{ steps.answer.output }}"}
