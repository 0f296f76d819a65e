name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - {node: "20.19", kubernetes: "1.30"}
          - {node: "24", kubernetes: "1.34"}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-node@v4
        with: {node-version: "${{ matrix.node }}", cache: npm}
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the tools
        env:
          KUBERNETES: ${{ matrix.kubernetes }}
        run: |
          tools=$RUNNER_TEMP/tools
          micromamba create --yes --prefix "$tools" --override-channels --channel conda-forge \
            "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" etcd kubernetes-helm actionlint
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends prometheus
          echo "$tools/bin" >>"$GITHUB_PATH"
          echo "KUBEBUILDER_ASSETS=$tools/bin" >>"$GITHUB_ENV"
      - run: npm ci
      - run: npm run lint
      - run: npm run typecheck
      - run: npm test
      - run: npm run test:package
      - name: Build and run the image
        if: matrix.node == '24'
        run: docker run --rm --read-only "$(docker build --quiet .)" --version

  publish:
    if: github.ref_type == 'tag'
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Publish the image, and a chart that names it by digest
        env:
          TOKEN: ${{ github.token }}
        run: |
          version=$(jq -r .version package.json)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "The tag $GITHUB_REF_NAME is not the package's version, $version" >&2
            exit 1
          fi
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"

          image=ghcr.io/${GITHUB_REPOSITORY,,}:$version
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$image" --push \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --metadata-file "$RUNNER_TEMP/image.json" .
          digest=$(jq -r '."containerimage.digest"' "$RUNNER_TEMP/image.json")

          sed -i "s|^image: .*|image: $image@$digest|" manifests/chart/values.yaml
          helm package manifests/chart --destination "$RUNNER_TEMP"
          helm push "$RUNNER_TEMP/marimo-serverless-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
