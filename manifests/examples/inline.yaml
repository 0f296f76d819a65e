# A notebook whose text is in the manifest. Edits made in the browser are kept on its volume.
# The token: kubectl logs inline | grep access_token=
apiVersion: marimo.io/v1alpha1
kind: MarimoNotebook
metadata:
  name: inline
spec:
  storage:
    size: 1Gi
  content: |
    import marimo

    app = marimo.App()


    @app.cell
    def _():
        import marimo as mo

        mo.md(f"Six times seven is {6 * 7}.")
        return
