# An experiment for this study. Copy it to config/experiments/ in your project.
model: HuggingFaceTB/SmolLM3-3B
studies:
  bandit:
    seeds: 10
    arms:
      unguided: {guide: none}
      scripted: {guide: scripted, noise: [0, 0.5, 1]}
      model: {guide: model}
      scrambled: {guide: scrambled}
