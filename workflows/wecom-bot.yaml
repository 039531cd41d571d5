# reach-flow serve --public-host bot.example.com
# Give the smart robot https://bot.example.com/hooks/wecom-bot as its URL.
# In .env: WECOM_TOKEN and WECOM_AES_KEY, of the smart robot that is asked; WECOM_URL, of the group robot
# that answers.
description: Answer, in a WeCom group, whoever mentions the robot.
inputs:
  question: {type: string}
  asker: {type: string}
  in_group: true
secrets: [WECOM_TOKEN, WECOM_AES_KEY]
webhook:
  verify: wecom
  secret: WECOM_TOKEN
  key: WECOM_AES_KEY
  session: "{{ body.msgid }}"
  inputs:
    question: "{{ body.get('text', {}).get('content', '') | trim }}"
    asker: "{{ body['from'].userid }}"
    in_group: "{{ body.get('chattype') == 'group' }}"
steps:
  # The reply is public, so a private message gets none.
  - id: answer
    when: inputs.in_group and inputs.question != ''
    llm:
      system: Answer briefly, in the language of the question.
      prompt: "{{ inputs.question }}"
  - id: reply
    when: steps.answer.status == 'succeeded'
    workflow: workflows/alerts/wecom.yaml
    with: {text: "{{ inputs.asker }}: {{ steps.answer.output }}"}
