# reach-flow run workflows/code-report.yaml --session demo -i folder=path/to/code
description: Measure every Python file under a folder, and write one CSV row for each.

inputs:
  folder: {type: path, default: reach_flow, description: Where the source code is.}
  report: {type: path, default: out/code-report.csv}

steps:
  - id: sources
    files: "{{ inputs.folder }}/**/*.py"

  - id: measure
    for_each: "{{ steps.sources.output }}"
    as: file
    max_concurrent: 4
    python: workflows/scripts/code_metrics.py:measure
    with: {path: "{{ file }}"}

  - id: report
    write: {path: "{{ inputs.report }}", data: "{{ steps.measure.output }}"}

outputs:
  files: "{{ steps.measure.output | length }}"
  lines: "{{ steps.measure.output | sum(attribute='lines') }}"
  report: "{{ steps.report.output }}"
