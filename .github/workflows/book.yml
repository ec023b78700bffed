name: Book

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

# Runs of one branch take turns, in the order of their pushes.
concurrency:
  group: book-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    outputs:
      artifact: ${{ steps.name.outputs.artifact }}
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Build and test the book
        run: .ci/run
      - name: Report each chapter's time and memory
        run: .venv/bin/python -m tools.book costs >> "$GITHUB_STEP_SUMMARY"
      - id: name
        name: Name the site for this attempt, since a rerun keeps the earlier attempts' artifacts
        run: echo "artifact=site-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-pages-artifact@v5
        with:
          name: ${{ steps.name.outputs.artifact }}
          path: _build/html

  publish:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: latest
        name: Find the newest commit, so that rerunning an older one publishes nothing
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha=$(gh api "repos/$GITHUB_REPOSITORY/commits/main" --jq .sha)
          echo "sha=$sha" >> "$GITHUB_OUTPUT"
      - id: deploy
        if: steps.latest.outputs.sha == github.sha
        uses: actions/deploy-pages@v5
        with:
          artifact_name: ${{ needs.test.outputs.artifact }}
