# One longer run of instructPPO on the full game. Its prior is scripted: no model is asked.
studies:
  hanabi:
    seeds: 1
    ppo: {rounds: 5000}
    games: 5000
    arms:
      unguided: null
      model_colour: null
      scrambled_colour: null
      scripted_rank: null
      model_rank: null
      scrambled_rank: null
