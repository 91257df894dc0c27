# The smallest profile of format 1. Every release must open it as it is.
format_version: 1
classes:
  unknown:
    calibration: [2.0, 0.0]
    bias: [0, 0, 0, 0, 0, 0]
    error: [0.3, 0.2, 0.1, 0.4, 0.2, 0.1, 0.1, 1.0, 1.0]
    error_slope: [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
    size_correlation: [0.5, 0.2, 0.1]
    acceleration: [1.5, 1.0, 0.1, 0.2]
    drift: [0.1, 0.1, 0.1, 0.02, 0.01, 0.01, 0.02]
    initial_rate: [10, 4, 0.3, 0.3]
    spread: [1.0, 1.0]
vehicle_existence:
  inputs: [logit]
  limits: [[-9, 9]]
  weights: [[1], [9]]
  output: [1, -9]
existence:
  inputs: [logit]
  limits: [[-9, 9]]
  weights: [[1], [9]]
  output: [1, -9]
hindsight:
  inputs: [mean_logit]
  limits: [[-9, 9]]
  weights: [[1], [9]]
  output: [1, -9]
