#!/bin/sh
# `vllm serve FOLDER ...`: passes connections on to the address in the model's upstream.txt.
read -r upstream <"$2/upstream.txt"
exec socat TCP-LISTEN:8080,bind=127.0.0.1,fork,reuseaddr,nodelay "TCP:$upstream,nodelay"
