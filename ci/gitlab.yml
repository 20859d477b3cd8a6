# A GitLab CI template: plan on a merge request, apply that plan after the merge, and check for drift on a schedule.
spec:
  inputs:
    image:
      description: An image built from rmqtopo's Dockerfile.
    path:
      description: The topology's file or folder.
      default: rmqtopo.yaml
    stage:
      description: The stage of all three jobs.
      default: test
    environment:
      description: The environment of the apply job, to which the account that writes is scoped.
      default: production
---
# This is not under `default`, which would change the other jobs of the pipeline.
.rmqtopo:
  stage: $[[ inputs.stage ]]
  image:
    name: $[[ inputs.image ]]
    entrypoint: [""]
  # Inputs reach the scripts only through variables. An input inside a script would be run as shell code.
  variables:
    RMQTOPO_CI_TOPOLOGY: $[[ inputs.path ]]
  before_script:
    - |
      api() {
        resource=$1
        shift
        curl --fail --silent --show-error --location --header "Authorization: Bearer $GITLAB_TOKEN" \
          "$@" "$CI_API_V4_URL/projects/$CI_PROJECT_ID/$resource"
      }

rmqtopo-plan:
  extends: .rmqtopo
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - rmqtopo validate -- "$RMQTOPO_CI_TOPOLOGY"
    - rmqtopo test --output junit -- "$RMQTOPO_CI_TOPOLOGY" > tests.xml
    - export RMQTOPO_URL="$RMQTOPO_PLAN_URL"
    - |
      case ",$CI_MERGE_REQUEST_LABELS," in *,lose-routes,*) lose_routes=true ;; *) lose_routes=false ;; esac
      status=0
      rmqtopo-ci plan "$RMQTOPO_CI_TOPOLOGY" release.plan "$lose_routes" > plan.md || status=$?
      if [ -s plan.md ]; then
        api "merge_requests/$CI_MERGE_REQUEST_IID/notes" --data-urlencode body@plan.md > /dev/null
      fi
      exit "$status"
  artifacts:
    when: always
    paths: [release.plan, release.plan.yaml]
    reports: {junit: tests.xml}

rmqtopo-apply:
  extends: .rmqtopo
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes:
        - $[[ inputs.path ]]
        - $[[ inputs.path ]]/**/*
  environment: $[[ inputs.environment ]]
  resource_group: $[[ inputs.environment ]]
  # The pipeline's own default might let a newer commit cancel an apply halfway.
  interruptible: false
  script:
    - |
      last_change() {
        commits=$(api repository/commits --get --data-urlencode "ref_name=$1" --data-urlencode "path=$RMQTOPO_CI_TOPOLOGY") &&
          printf '%s' "$commits" | jq '.[0].id'
      }
      here=$(last_change "$CI_COMMIT_SHA")
      latest=$(last_change "$CI_DEFAULT_BRANCH")
      if [ "$here" != "$latest" ]; then
        echo "a later commit has changed the topology, so this plan is out of date" >&2
        exit 1
      fi
      request=$(api "repository/commits/$CI_COMMIT_SHA/merge_requests" | jq 'map(select(.state == "merged"))[0].iid // empty')
      : "${request:?this commit comes from no merged merge request}"
      # The list also has the pipelines of the request's branch, which make no plan.
      pipeline=$(api "merge_requests/$request/pipelines" | jq 'map(select(.ref | startswith("refs/merge-requests/")).id) | max // empty')
      : "${pipeline:?its merge request has no pipeline}"
      job=$(api "pipelines/$pipeline/jobs?per_page=100" | jq 'map(select(.name == "rmqtopo-plan" and .status == "success"))[0].id // empty')
      : "${job:?the latest plan of its merge request did not pass}"
      api "jobs/$job/artifacts/release.plan" --output release.plan
      api "jobs/$job/artifacts/release.plan.yaml" --output release.plan.yaml
    - rmqtopo-ci apply "$RMQTOPO_CI_TOPOLOGY" release.plan

rmqtopo-drift:
  extends: .rmqtopo
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - export RMQTOPO_URL="$RMQTOPO_PLAN_URL"
    - rmqtopo-ci drift "$RMQTOPO_CI_TOPOLOGY"
