# Real learning and a real embedded model, on two cores.
model: HuggingFaceTB/SmolLM2-360M-Instruct

studies:
  say_select: {}
  hanabi: {}
  wildfire: {}
  excavation: {}

resources:
  default: {threads: 1, memory_mb: 1500, minutes: 20, gpus: 0}
  embedded_model: {memory_mb: 3500}
