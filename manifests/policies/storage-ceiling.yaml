# A size that is not a quantity is left to the built-in rules.
rules:
  - name: storage-ceiling
    field: spec.storage.size
    expression: >-
      !has(object.spec.storage) || !isQuantity(object.spec.storage.size) ||
      !quantity(object.spec.storage.size).isGreaterThan(quantity('100Gi'))
    message: ask for at most 100Gi
