# The deployments of `vertiscale serve`, for a Prefect server and workers of your own (docs/operations.md):
#
#   prefect worker start --pool vertiscale --type process --limit 1
#   VERTISCALE_PROGRAMME=/absolute/path prefect deploy --all
#
# For a second programme, change the names and deploy again.
name: vertiscale

# Workers import the flows from the installed package. Without a step here, they would copy the folder in
# which you deployed for every run.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $VERTISCALE_PROGRAMME }}"

definitions:
  common: &common
    parameters:
      folder: "{{ $VERTISCALE_PROGRAMME }}"
    work_pool:
      name: vertiscale
      job_variables:
        env:
          DO_NOT_TRACK: "1"

deployments:
  - <<: *common
    name: inbox
    entrypoint: vertiscale_flows.run_programme
    parameters:
      folder: "{{ $VERTISCALE_PROGRAMME }}"
      scheduled: true
    schedules:
      - cron: "*/5 * * * *"
        timezone: UTC
  - {<<: *common, name: wave, entrypoint: vertiscale_flows.rerun_wave}
  - {<<: *common, name: classes, entrypoint: vertiscale_flows.cluster_wave}
  - {<<: *common, name: approve, entrypoint: vertiscale_flows.approve_release}
  - {<<: *common, name: waive, entrypoint: vertiscale_flows.waive_gates}
  - {<<: *common, name: withdraw, entrypoint: vertiscale_flows.withdraw_file}
  - {<<: *common, name: rollback, entrypoint: vertiscale_flows.roll_back_release}
