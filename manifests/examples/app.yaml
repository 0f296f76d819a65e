# A read-only app. It saves nothing, so it needs no storage. Like the editor, it asks for the token in its log.
apiVersion: marimo.io/v1alpha1
kind: MarimoNotebook
metadata:
  name: app
spec:
  mode: run
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  content: |
    import marimo

    app = marimo.App()


    @app.cell
    def _():
        import marimo as mo

        side = mo.ui.slider(1, 20, value=12)
        side
        return mo, side


    @app.cell
    def _(mo, side):
        mo.md(f"The area is {side.value**2}.")
        return
