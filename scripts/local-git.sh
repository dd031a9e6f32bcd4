# Source this at the top of a checkout. It makes the go command fetch riotlimit
# from that checkout's commits, as it would from a published repository.
export GOWORK=off GOPRIVATE=github.com/riotlimit/riotlimit
export GIT_CONFIG_COUNT=1
export GIT_CONFIG_KEY_0="url.file://$PWD.insteadOf"
export GIT_CONFIG_VALUE_0=https://github.com/riotlimit/riotlimit
