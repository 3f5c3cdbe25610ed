# Gates each pull request, and keeps one comment with its diff. Copy it into .github/workflows/, and pin opmap and
# the compiler in requirements.txt.
name: offload
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  offload:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - run: opmap run --report reports/ -- make -j4
      - run: opmap diff baseline/ reports/ --fail-on regression --max-slowdown 5 -o offload.md
      - if: ${{ !cancelled() }}
        run: opmap check reports/ --min-offloaded 50 --max-memory sram=256KiB
      - if: ${{ !cancelled() && hashFiles('offload.md') != '' }}
        continue-on-error: true  # a fork's token cannot comment
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          PR: ${{ github.event.number }}
          MARK: <!-- opmap ${{ github.workflow }} -->  # finds this workflow's own comment
        run: |
          printf '\n%s\n' "$MARK" >> offload.md
          id=$(gh api --paginate "$ISSUES/$PR/comments" \
            --jq '.[] | select(.user.type == "Bot" and (.body | contains(env.MARK))) | .id' | tail -n 1)
          if [ -n "$id" ]; then gh api -X PATCH "$ISSUES/comments/$id" -F body=@offload.md
          else gh api "$ISSUES/$PR/comments" -F body=@offload.md; fi
