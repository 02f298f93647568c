# Pushing the tag release/v1.2.3 publishes v1.2.3: see docs/releasing.md.
name: Release

on:
  push:
    tags: ["release/v*"]

permissions: {}

concurrency:
  group: release-${{ github.ref }}

env:
  REGISTRY: ghcr.io

jobs:
  # This is a separate job, so that no test dependency runs with a token that can publish.
  test:
    name: Test on ${{ matrix.runner }}
    strategy:
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - name: Stop in a private repository
        if: github.event.repository.private
        run: |
          echo "::error::A release publishes an image that contains the source. A private copy needs none: see docs/releasing.md."
          exit 1
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - run: scripts/test
      - run: scripts/check-image

  build:
    name: Push the image for ${{ matrix.architecture }}
    needs: test
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-latest }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    permissions:
      contents: read
      packages: write # to push the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # fetches the tags, so that an already published version is rejected
          persist-credentials: false
      - name: Check the version, then build and push
        env:
          GH_TOKEN: ${{ github.token }}
          ARCHITECTURE: ${{ matrix.architecture }}
        run: |
          version=${GITHUB_REF_NAME#release/}
          scripts/pin-image "$version"
          image=$REGISTRY/${GITHUB_REPOSITORY,,}:$version-$ARCHITECTURE
          docker build --tag "$image" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"

  image:
    name: Publish the image and the tag
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # to create the version's tag
      packages: write # to join the two images under one name
    outputs:
      version: ${{ steps.version.outputs.version }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # fetches the tags, so that an already published version is rejected
          persist-credentials: false
      - name: Check the version
        id: version
        run: |
          version=${GITHUB_REF_NAME#release/}
          scripts/pin-image "$version"
          echo "version=$version" >>"$GITHUB_OUTPUT"
      - name: Join the images, and tag a commit that uses them
        env:
          GH_TOKEN: ${{ github.token }}
          VERSION: ${{ steps.version.outputs.version }}
        run: |
          image=$REGISTRY/${GITHUB_REPOSITORY,,}:$VERSION
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          # This is the multi-platform digest, from which each runner pulls the image for its architecture.
          digest=$(docker buildx imagetools inspect --format '{{json .Manifest}}' "$image" | jq -er .digest)
          pinned=${image%:*}@$digest
          docker logout "$REGISTRY"
          # Users' runners pull without a login, and a new package starts out private.
          docker pull "$pinned" || {
            echo "::error::The image cannot be pulled without a login. Make its package public, then re-run this job."
            exit 1
          }
          scripts/pin-image "$VERSION" "$pinned"
          gh auth setup-git
          git push origin "refs/tags/$VERSION"

  # This is a separate job, so that it can be re-run after the tag has been created.
  wheel:
    name: Publish the wheel
    needs: image
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # to create the release
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: refs/tags/${{ needs.image.outputs.version }}
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.15"
      - name: Build the wheel
        run: |
          scripts/setup cli
          .venv/bin/pip wheel --no-deps --no-build-isolation --wheel-dir dist .
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          VERSION: ${{ needs.image.outputs.version }}
        run: |
          gh release create "$VERSION" dist/*.whl --verify-tag --title "$VERSION" \
            --notes "\`uses: $GITHUB_REPOSITORY@$(git rev-parse HEAD) # $VERSION\`"
