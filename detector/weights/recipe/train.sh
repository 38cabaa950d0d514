#!/bin/sh
# The last stage of the shipped weights. Run it in an empty folder, with the weights to start from as its argument.
set -e
recipe=$(dirname "$0")

generate() {
    preset=$1 count=$2 seed=$3 out=$4
    shift 4
    primitivepose generate --preset "$preset" --n "$count" --seed "$seed" --out "$out" \
        --engine raycast --keep disparity,depth,instances "$@"
}

generate tote 450 23 data/tote
generate pile 300 27 data/pile
generate shelf 250 26 data/shelf
generate cell 100 25 data/cell
generate tabletop 300 21 data/tabletop
generate tote 80 43 data/active --camera d435
for preset in tote cell shelf pile tabletop; do
    generate $preset 20 900 data/val/$preset
done

OMP_NUM_THREADS=1 torchrun --nproc-per-node 2 --no-python \
    primitivepose train detector --start-from "${1:-shipped}" --validate data/val \
    --data data/tote:11 --data data/pile:10 --data data/shelf:7 --data data/cell:3 --data data/tabletop:6 \
    --data data/active:2 \
    --stream tote:18 --stream cell:17 --stream shelf:5 --stream "$recipe/books.yaml:7" --stream desk:14 \
    --batch 12 --reuse 2 --workers 0 --rate 0.3 --seed 5 --minutes 132
