name: dyeline
on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  scan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: pip install . ./vendor/dyeline ./vendor/dyeline/plugins/langchain ./vendor/dyeline/plugins/reports
      - run: dyeline scan --baseline dyeline-baseline.json
      - if: ${{ !cancelled() }}
        run: |
          dyeline report --format markdown >> "$GITHUB_STEP_SUMMARY"
          dyeline report --format sarif -o dyeline.sarif
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: dyeline.sarif
