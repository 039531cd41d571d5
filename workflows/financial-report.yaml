# reach-flow run workflows/financial-report.yaml --model openai/gpt-4o-mini
# Without --model, it uses the default model of reach-flow.yaml.
description: Extract four figures from a Chinese financial report as checked JSON, then summarise them.

inputs:
  report:
    type: path
    default: workflows/data/financial-report.txt
    description: The report. The default is about a fictional company.
  language:
    type: string
    default: English
    description: The language of the summary.

steps:
  - id: report
    read: "{{ inputs.report }}"

  - id: metrics
    llm: {prompt_file: prompts/financial-metrics.j2, max_tokens: 1000}
    with: {report: "{{ steps.report.output }}"}
    output_schema:
      type: object
      properties:
        revenue: {type: number}
        net_income: {type: number}
        operating_cash_flow: {type: number}
        gross_margin: {type: number, maximum: 100}
      required: [revenue, net_income, operating_cash_flow, gross_margin]
      additionalProperties: false

  - id: summary
    llm: {prompt_file: prompts/financial-summary.j2, max_tokens: 1000}

outputs:
  metrics: "{{ steps.metrics.output }}"
  summary: "{{ steps.summary.output }}"
