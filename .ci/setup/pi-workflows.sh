# shellcheck shell=bash
# Fetches the example scripts of pi-workflows, which a test runs unchanged.
pi_workflows=$(mktemp -d)
(cd "$pi_workflows" && npm pack --silent --ignore-scripts @signalridge/pi-workflows@1.7.3 && tar xzf ./*.tgz)
export SUBCONTRACT_PI_WORKFLOWS=$pi_workflows/package
