name: Label issues
on: {issues: {types: [opened]}, schedule: [{cron: "17 3 * * *"}], workflow_dispatch: {}}
permissions: {issues: write, pull-requests: read}
concurrency: tagwright
jobs:
  label:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: OWNER/tagwright@COMMIT  # The repository that holds tagwright, and a commit of it.
