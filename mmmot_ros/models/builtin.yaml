# Where the built-in detector differs from the general profile. The noise is the mean of `mmmot fit`
# on two drives outside a detector's training, KITTI tracking 0000 and Argoverse. The offset gave
# the best HOTA over those and a simulated drive. The drift of sizes gave the least error
# of the centre on those two and on KITTI raw drive 0001.
car:
  calibration: [1.0, 0.5]
  error: [0.41, 0.23, 0.13, 0.46, 0.12, 0.15, 0.14, 0.9, 0.9]
  error_slope: [0.11, 0.16, 0.06, 0.04, 0.03, 0.06, 0.17, 0.1, 0.1]
  size_correlation: [0.7, 0.32, 0.23]
  drift: [0.08, 0.07, 0.1, 0.1, 0.03, 0.03, 0.02]
