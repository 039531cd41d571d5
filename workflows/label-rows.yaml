# reach-flow run workflows/label-rows.yaml --session tickets --model openai/gpt-4o-mini --limit 3
# Check the trial and its estimate, then run the same command without --limit.
description: Have a model label each row of a spreadsheet, and write the sheet again with the labels.

inputs:
  file: {type: path, default: workflows/data/tickets.csv, description: A CSV or Excel file with id and text.}
  result: {type: path, default: out/labelled.xlsx}

budget: {tokens: 5000000}

steps:
  - id: rows
    read: "{{ inputs.file }}"

  - id: label
    for_each: "{{ steps.rows.output }}"
    as: row
    key: "{{ row.id }}"
    llm: {prompt_file: prompts/label-ticket.j2, max_tokens: 200}
    on_error: continue
    output_schema:
      type: object
      properties:
        topic: {enum: [bug, billing, other]}
      required: [topic]
      additionalProperties: false

  - id: save
    write: {path: "{{ inputs.result }}", data: "{{ steps.label.rows }}"}

outputs:
  file: "{{ steps.save.output }}"
  failed: "{{ steps.label.results | selectattr('error') | length }}"
