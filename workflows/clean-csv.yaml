# reach-flow run workflows/clean-csv.yaml
description: Turn a messy export of orders into a clean table, without repeats or rows that lack an email.

inputs:
  file: {type: path, default: workflows/data/orders.csv}
  to: {type: string, default: out/orders.csv, description: "A .csv, .xlsx or .json file."}

steps:
  - id: orders
    read:
      path: "{{ inputs.file }}"
      types: {Ordered: date, Total: number, Paid: boolean}

  - id: clean
    for_each: "{{ steps.orders.output | selectattr('Email') | unique(attribute='Order') | list }}"
    set:
      order: "{{ item.Order }}"
      email: "{{ item.Email | trim | lower }}"
      ordered: "{{ item.Ordered }}"
      total: "{{ item.Total }}"
      paid: "{{ item.Paid }}"

  - id: save
    write: {path: "{{ inputs.to }}", data: "{{ steps.clean.output }}"}

outputs:
  file: "{{ steps.save.output }}"
  dropped: "{{ steps.orders.output | length - steps.clean.output | length }}"
