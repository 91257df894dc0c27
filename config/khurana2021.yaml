# Khurana et al. 2021, Detecting Invisible People (arXiv:2012.08419), for MOTChallenge at 30 Hz:
# DeepSORT's matching and counted births, and the delete, suppress and report rule. It has no
# appearance model. Depth comes from depth images, from `depth_model`, or else from box heights.
/**:
  ros__parameters:
    association: mahalanobis
    likelihood: false
    gate: 3.08
    learned_existence: false
    birth_hits: 3
    max_misses: 31
    occlusion: true
    hypotheses: 5
    adaptive_noise: false
    class_voting: false
