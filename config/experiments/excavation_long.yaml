# One longer training run of a wider policy, tested alone on whole maps. No model is asked.
studies:
  excavation:
    test_maps: 32
    episodes: 1
    interventions: none
    policy:
      maps: 192
      network: {widths: [48, 48, 48]}
      clone: {episodes: 1024}
      ppo: {rounds: 4000, lr: 3e-3}
    arms:
      unguided: null
      scripted: null
      model: null
      scrambled: null
    figures:
      partitions: null
      dig: {arms: [unguided_alone, scripted_planner_alone]}

resources:
  excavation/train: {minutes: 90}
