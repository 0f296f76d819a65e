# One GPU for anyone, and eight for members of ml-team, summed over all containers.
rules:
  - name: gpu-ceiling
    expression: >-
      (pod.spec.containers + pod.spec.?initContainers.orValue([]))
        .map(c, quantity(c.?resources.?limits[?'nvidia.com/gpu'].orValue('0')).asApproximateFloat())
        .sum() <= ('ml-team' in request.userInfo.?groups.orValue([]) ? 8.0 : 1.0)
    message: ask for at most 1 GPU, or 8 as a member of ml-team
