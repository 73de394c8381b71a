# The models that an experiment can name with one word. docs/models.md explains each key.
# Prices are US dollars for a million tokens. Providers change them: check before a large run.

HuggingFaceTB/SmolLM2-135M-Instruct:
  id: embedded/HuggingFaceTB/SmolLM2-135M-Instruct
  revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
HuggingFaceTB/SmolLM2-360M-Instruct:
  id: embedded/HuggingFaceTB/SmolLM2-360M-Instruct
  revision: a10cc1512eabd3dde888204e902eca88bddb4951
HuggingFaceTB/SmolLM2-1.7B-Instruct:
  id: embedded/HuggingFaceTB/SmolLM2-1.7B-Instruct
  revision: 31b70e2e869a7173562077fd711b654946d38674
HuggingFaceTB/SmolVLM-256M-Instruct:
  id: embedded/HuggingFaceTB/SmolVLM-256M-Instruct
  revision: d039ab0d4b9311b617e8ffec1d06c8464364aeb3

gpt-4o:
  id: openai/gpt-4o
  price: {input: 2.5, output: 10}
  context_tokens: 128000
gpt-4.1:
  id: openai/gpt-4.1
  price: {input: 2, output: 8}
  context_tokens: 1047576
o3:
  id: openai/o3
  price: {input: 2, output: 8}
  <<: &reasoning {context_tokens: 200000, temperature: null, thinking_tokens: 4096}
o3-mini:
  id: openai/o3-mini
  price: {input: 1.1, output: 4.4}
  <<: *reasoning
o4-mini:
  id: openai/o4-mini
  price: {input: 1.1, output: 4.4}
  <<: *reasoning

gemini-1.5-flash-latest:
  id: gemini/gemini-1.5-flash-latest
  price: {input: 0.075, output: 0.3}
  context_tokens: 1048576
gemini-2.0-flash:
  id: gemini/gemini-2.0-flash
  price: {input: 0.1, output: 0.4}
  context_tokens: 1048576
gemini-2.5-flash:
  id: gemini/gemini-2.5-flash
  price: {input: 0.3, output: 2.5}
  context_tokens: 1048576
  thinking_tokens: 4096
gemini-2.5-pro:
  id: gemini/gemini-2.5-pro
  price: {input: 1.25, output: 10}
  context_tokens: 1048576
  thinking_tokens: 4096

claude-3-haiku-20240307:
  id: anthropic/claude-3-haiku-20240307
  price: {input: 0.25, output: 1.25}
  context_tokens: 200000
claude-3-7-sonnet-20250219:
  id: anthropic/claude-3-7-sonnet-20250219
  price: {input: 3, output: 15}
  context_tokens: 200000
claude-sonnet-4-20250514:
  id: anthropic/claude-sonnet-4-20250514
  price: {input: 3, output: 15}
  context_tokens: 200000
claude-opus-4-20250514:
  id: anthropic/claude-opus-4-20250514
  price: {input: 15, output: 75}
  context_tokens: 200000
