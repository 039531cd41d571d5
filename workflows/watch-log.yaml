# reach-flow run workflows/watch-log.yaml -i log=/var/log/app.log --model openai/gpt-4o-mini
description: Each hour, summarise the lines that a log has gained, also across its rotation.

schedule: "@hourly"

inputs:
  log: {type: path, description: "The live log. Rotated ones are LOG.1, LOG.2 and so on, uncompressed."}

steps:
  - id: new
    python: workflows/scripts/new_lines.py:new_lines
    with: {log: "{{ inputs.log }}", cursor: "{{ previous.outputs.cursor if previous else none }}"}

  - id: summaries
    for_each: "{{ steps.new.output.lines | batch(500) | map('join', '\n') | list }}"
    llm:
      prompt: "Summarise these log lines, errors first:\n\n{{ item }}"
      max_tokens: 400

  - id: save
    when: steps.new.output.lines | length > 0
    write:
      path: "out/log/{{ session.tick | date('%Y-%m-%dT%H%M%z') }}.md"
      data: "{{ steps.summaries.output | join('\n\n') }}"

outputs:
  lines: "{{ steps.new.output.lines | length }}"
  file: "{{ steps.save.output }}"
  cursor: "{{ steps.new.output.cursor }}"
