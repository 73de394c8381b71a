# Terra's excavation at a size that two cores can train. docs/excavation.md explains each key.
seeds: 3
levels: [foundations, single, double, double_diagonal, triple, triple_diagonal]
dataset: null
test_maps: 4
episodes: 4

arms:
  unguided: {guide: none}
  scripted: {guide: scripted}
  model: {guide: model}
  scrambled: {guide: scrambled}
  unguided_alone: {guide: none, machines: 1}
  scripted_planner_alone: {guide: scripted, machines: 1, driver: planner, interventions: none}

machines: 2
exact: false
exclusive: false
rounds: 400
driver: policy
interventions: [none, script, planner]
delegation: {every: 15, stuck_context: false, progress_context: false}
stuck: {check_every: 5, window: 10, min_reward: 0.001, cooldown: 3}

pictures: true
prompts:
  partitioning: prompts/excavation/partitioning.txt
  partitioning_exact: prompts/excavation/partitioning_exact.txt
  delegation: prompts/excavation/delegation.txt
  delegation_no_intervention: prompts/excavation/delegation_no_intervention.txt
  excavator_llm_simple: prompts/excavation/excavator_llm_simple.txt
  excavator_action: prompts/excavation/excavator_action.txt
  partitioning_choice: prompts/excavation/partitioning_choice.txt
  delegation_choice: prompts/excavation/delegation_choice.txt
  excavator_choice: prompts/excavation/excavator_choice.txt

policy:
  file: null
  seed: 0
  levels: [foundations, single, double, double_diagonal, triple, triple_diagonal]
  maps: 48
  mirrored: true
  network: {kind: small, widths: [32, 32]}
  clone: {episodes: 512, epochs: 6, batch: 256, lr: 2e-3, max_gradient_norm: 0.5, adam_epsilon: 1e-8}
  rewards: shaped
  curriculum: null
  ppo:
    rounds: 800
    worlds: 256
    steps: 32
    epochs: 1
    minibatches: 16
    gamma: 0.99
    gae: 0.95
    clip: 0.2
    value_clip: null
    value_weight: 1
    entropy: 0.01
    lr: 4e-3
    lr_decay: 1
    normalise: true
    max_gradient_norm: 0.5
    adam_epsilon: 1e-8

film: {fps: 10, panel_per_region: false}
figures:
  completion: {}
  efficiency: {}
  partitions: {arms: [unguided, scripted, model, scrambled]}
  learning_curve: {}
  dig: {arms: [unguided, scripted, model, unguided_alone]}
