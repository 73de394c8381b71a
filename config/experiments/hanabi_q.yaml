# instructQ, with a small LSTM, on the small game. Its priors are scripted: no model is asked.
studies:
  hanabi:
    variant: small
    learner: q
    network: {width: 64, memory_layers: 1}
    warm_start: null
    arms: {model_colour: null, scrambled_colour: null, model_rank: null, scrambled_rank: null}
