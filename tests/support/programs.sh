#!/usr/bin/env bash
# Makes sure that the named programs are on PATH: installs them with apt, or says what to install.
set -euo pipefail

packages=()
for program in "$@"; do
  command -v "$program" >/dev/null && continue
  case $program in
    java) packages+=(default-jre-headless) ;;
    javac) packages+=(default-jdk-headless) ;;
    go) packages+=(golang-go) ;;
    node) packages+=(nodejs) ;;
    mvn) packages+=(maven) ;;
    chromedriver) packages+=(chromium-driver) ;;
    *) packages+=("$program") ;;
  esac
done
[ ${#packages[@]} -eq 0 ] && exit 0

if [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq && apt-get install -y -qq --no-install-recommends "${packages[@]}" && exit 0
fi
echo "The tests need programs that are missing (Java must be 17 or newer). On Debian or Ubuntu:" >&2
echo "  sudo apt-get install ${packages[*]}" >&2
exit 1
