#!/bin/sh
# The last stage of the shipped weights. Run it in an empty folder, with the weights to start from as its argument.
set -e
recipe=$(dirname "$0")

generate() {
    primitivepose generate --preset "$1" --n "$2" --seed "$3" --out "$4" --engine raycast --keep disparity,depth,instances
}

generate tote 500 13 data/tote
generate pile 400 17 data/pile
generate shelf 350 16 data/shelf
generate cell 300 15 data/cell
generate tabletop 700 11 data/tabletop
for preset in tote cell shelf pile tabletop; do
    generate $preset 20 900 data/val/$preset
done

primitivepose train detector --start-from "${1:-shipped}" --validate data/val \
    --data data/tote:11 --data data/pile:11 --data data/shelf:7 --data data/cell:4 --data data/tabletop:6 \
    --stream tote:18 --stream cell:19 --stream shelf:5 --stream "$recipe/books.yaml:5" --stream desk:14 \
    --batch 12 --reuse 2 --workers 0 --rate 0.5 --seed 4 --minutes 112
