# No open notebooks. The built-in rules already keep podOverrides from opening one.
rules:
  - name: require-auth
    field: spec.auth
    expression: "!has(object.spec.auth) || has(object.spec.auth.password)"
    message: "open notebooks are not allowed here: remove auth to get a token, or set auth.password"
