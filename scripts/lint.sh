# shellcheck shell=bash disable=SC2154
# The part of ./dev that runs the linters and the formatter.

# Sorts the files named, or else all of the project's, into one array per language.
choose_files() {
  local file paths=()
  for file in "$@"; do
    [[ -e $file ]] || fail "there is no file $file"
    paths+=("$(realpath --relative-to="$root" "$file")")
  done
  cd "$root" || exit
  c_files=() python_files=() shell_files=()
  while IFS= read -rd '' file; do
    [[ -f $file ]] || continue
    case $file:$(head -n 1 "$file" | tr -d '\0') in
      *.[ch]:* | *.[ch]pp:*) c_files+=("$file") ;;
      *.py:* | *:'#!'*python*) python_files+=("$file") ;;
      *.sh:* | *:'#!'*sh) shell_files+=("$file") ;;
    esac
  done < <(git ls-files -z --cached --others --exclude-standard -- "${paths[@]}")
}

# check LINTER [ARG...] notes a failure and goes on, so that one run shows every finding.
check() {
  local start=$SECONDS
  "$@" || failed+=("$1")
  say "$1 took $((SECONDS - start)) s"
}

clang-tidy() { $python scripts/tidy.py build-lint "$@"; }

mypy() {
  local file typed=()
  for file in "$@"; do
    [[ ${file##*/} == test_*.py || ${file##*/} == conftest.py ]] || typed+=("$file")
  done
  ((${#typed[@]} == 0)) || PYTHONPATH="" $python -m mypy "${typed[@]}"
}

flake8() { $python -m flake8 "$@"; }

dev_lint() {
  install_packages "${build_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
  choose_files "$@"
  local failed=()
  if ((${#python_files[@]})); then
    check flake8 "${python_files[@]}"
    check mypy "${python_files[@]}"
  fi
  if ((${#shell_files[@]})); then
    check shellcheck --external-sources "${shell_files[@]}"
  fi
  if ((${#c_files[@]})); then
    check clang-format-14 --dry-run --Werror "${c_files[@]}"
    configure build-lint -DRAILMPI_TESTS=ON
    check clang-tidy "${c_files[@]}"
  fi
  ((${#failed[@]} == 0)) || fail "findings from: ${failed[*]}"
}

dev_format() {
  install_packages git clang-format-14
  choose_files "$@"
  ((${#c_files[@]} == 0)) || clang-format-14 -i "${c_files[@]}"
}
