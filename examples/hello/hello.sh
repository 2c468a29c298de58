#!/bin/sh
case ${1:-} in
    --version) echo "hello @VERSION@" ;;
    *) printf 'Hello, %s!\n' "${1:-world}" ;;
esac
