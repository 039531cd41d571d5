# Marks the project root: paths in workflows start here, and state is kept in var/.
# To use `llm` steps, choose a model here and put its key in .env.
#
# defaults:
#   model: openai/gpt-4o-mini
#
# models:                       # or any server that speaks the OpenAI format
#   local: {model: openai/qwen3, api_base: "http://localhost:11434/v1"}
