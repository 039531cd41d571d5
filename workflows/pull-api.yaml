# reach-flow run workflows/pull-api.yaml -i url=https://api.example.com/events
description: Every 15 minutes, fetch the records that an API has gained, page by page.

schedule: "*/15 * * * *"

inputs:
  url: {type: string, description: 'GET URL?after=CURSOR gives {"records": [...], "cursor": ..., "has_more": ...}.'}

steps:
  - id: start
    set: "{{ previous.outputs.cursor if previous else 0 }}"

  - id: pages
    repeat: {until: not output.has_more, max: 1000}
    retry: 3
    http:
      url: "{{ inputs.url }}"
      params: {after: "{{ last.cursor if last else steps.start.output }}"}

  - id: records
    set: "{{ steps.pages.rounds | sum(attribute='records', start=[]) }}"

  # Named after the cursor, so a tick that takes over from a failed one replaces its file.
  - id: save
    when: steps.records.output | length > 0
    write: {path: "out/pulled/after-{{ steps.start.output }}.jsonl", data: "{{ steps.records.output }}"}

outputs:
  records: "{{ steps.records.output | length }}"
  cursor: "{{ steps.pages.output.cursor or steps.start.output }}"
