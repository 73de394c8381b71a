# Aerial wildfire suppression at a size that two cores can train. docs/wildfire.md explains each key.
seeds: 3
tasks: [main_task]
levels: [1]
planes: [3]
backends: [jax]
rewards: shaped
random_village: false

arms:
  unguided: {guide: none}
  scripted: {guide: scripted}
  model: {guide: model}
  scrambled: {guide: scrambled}
  scripted_upstream: {guide: scripted, override_mode: upstream}
  unguided_plain: {guide: none, network: {inputs: raw, drop_offset: 0}}
  unguided_document: {guide: none, rewards: document}

override_mode: mask
mediator: model
prompts:
  strategy: prompts/wildfire/strategy.txt
  strategy_choice: prompts/wildfire/strategy_choice.txt
  rule: prompts/wildfire/rule.txt
  rule_choice: prompts/wildfire/rule_choice.txt
  mediator: prompts/wildfire/mediator.txt
  word: prompts/wildfire/word.txt

steps: 3000000
train_maps: 256
test_maps: 64

network: {inputs: derived, camera: false, width: 64, layers: 2, drop_offset: -4}
ppo:
  worlds: 64
  steps: 100
  epochs: 1
  minibatches: 20
  gamma: 0.995
  gae: 0.95
  clip: 0.2
  lr: 2e-3
  lr_decay: 0
  entropy: 0
  value_weight: 0.5
  normalise: true
  max_gradient_norm: 0.5
  adam_epsilon: 1e-8

figures:
  learning_curves: {}
  help_on_off: {}
  episode: {}
