# A git repository, checked out once onto a volume. Change sourceRef to move to another branch, tag or commit.
apiVersion: marimo.io/v1alpha1
kind: MarimoNotebook
metadata:
  name: git
spec:
  source: https://github.com/marimo-team/examples.git
  sourceRef: main
  storage:
    size: 2Gi
