# The deployments of `vertiscale serve`, for a Prefect server and workers of your own (docs/operations.md):
#
#   prefect worker start --pool vertiscale --type process --limit 1
#   VERTISCALE_PROGRAMME=/absolute/path prefect deploy --all
#
# For a second programme, change the names and deploy again.
name: vertiscale

# Workers import the flows from the installed package.
pull: []

definitions:
  work_pool: &pool
    name: vertiscale
    job_variables:
      env:
        DO_NOT_TRACK: "1"

deployments:
  - name: inbox
    entrypoint: flows.run.run_programme
    parameters:
      folder: "{{ $VERTISCALE_PROGRAMME }}"
      scheduled: true
    schedules:
      - cron: "*/5 * * * *"
        timezone: UTC
    work_pool: *pool

  - name: wave
    entrypoint: flows.rerun.rerun_wave
    parameters:
      folder: "{{ $VERTISCALE_PROGRAMME }}"
    work_pool: *pool

  - name: classes
    entrypoint: flows.cluster.cluster_wave
    parameters:
      folder: "{{ $VERTISCALE_PROGRAMME }}"
    work_pool: *pool
