# Chu et al. 2023, TransMOT (arXiv:2104.00194). Births need a score of 0.5, and a track may go unseen
# for 50 frames at 30 Hz. docs/cues.md lists the departures.
/**:
  ros__parameters:
    association: transmot
    matching: optimal
    birth_score: 0.5
    memory: 1.67
