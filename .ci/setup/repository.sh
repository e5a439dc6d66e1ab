# shellcheck shell=bash
# Lints the shell scripts and the GitHub workflows.
linters=$PWD/target/linters
[[ -d $linters ]] || micromamba create -q -y -p "$linters" -c conda-forge actionlint shellcheck
git ls-files -z '*.sh' .ci/run | xargs -0 "$linters/bin/shellcheck"
"$linters/bin/actionlint" -shellcheck "$linters/bin/shellcheck"
