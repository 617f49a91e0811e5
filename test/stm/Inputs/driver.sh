# shellcheck shell=sh
# Runs in the guest, as root, in a folder with the kernel's modules. driver.py reads what it leaves.
set -x
export WEFT_HOME=/run/weft
policies=/sys/kernel/config/stp-policy
tracing=/sys/kernel/tracing

tracectl use-hardware stm 2>no-device
insmod configfs.ko
insmod stm_core.ko
insmod dummy_stm.ko
tracectl use-hardware stm 2>no-configfs
mount -t configfs none /sys/kernel/config
tracectl use-hardware stm 2>no-protocol
tracectl doctor >findings
insmod stm_p_basic.ko

set -e
tracectl use-hardware stm >turned-on
cat $policies/*/protocol $policies/*/weft/masters $policies/*/weft/channels >policy

# dummy_stm throws its output away, so take what the protocol driver is given.
# shellcheck disable=SC2016
echo 'p:put stm_p_basic:basic_write channel=+8($arg2):u32 size=$arg5:u32 words=+0($arg4):x32[20]' \
  >$tracing/kprobe_events
echo 16384 >$tracing/buffer_size_kb
echo 1 >$tracing/events/kprobes/put/enable
tracectl record -o /tmp/trace -e 'selftest:*' -- ./selftest check >made 2>recorded
tracectl stm schema -o schema
echo 0 >$tracing/events/kprobes/put/enable
cat $tracing/trace >writes

echo 1024 1025 >$policies/dummy_stm.0:p_basic.weft/weft/channels
tracectl record -o /tmp/trace -e 'selftest:*' -- ./selftest check >/dev/null 2>few-channels
printf 'tick 3\nclose\ntick 3\n' |
  tracectl record -o /tmp/trace -e tick:entry -- ./puppet >/dev/null 2>closed
mkdir -m 777 /dev/shm
echo 'nobody:x:65534:65534::/:/bin/sh' >/etc/passwd
su nobody -c "WEFT_HOME=/dev/shm/weft $(command -v tracectl) use-hardware stm" 2>no-permission ||
  true
rmdir $policies/*/weft
tracectl record -o /tmp/trace -e 'selftest:*' -- ./selftest check >/dev/null 2>no-policy
tracectl use-hardware none
ls $policies >left
