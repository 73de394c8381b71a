# Each paper's own settings, with a job for each run, for a cluster.
# The paper's Say-Select model is GPT-J-6B; the largest SmolLM2 takes its place.
model: HuggingFaceTB/SmolLM2-1.7B-Instruct

studies:
  say_select:
    seeds_per_job: 1

resources:
  default: {threads: 1, memory_mb: 2000, minutes: 30, gpus: 0}
  embedded_model: {threads: 4, memory_mb: 12000}
