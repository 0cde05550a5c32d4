// Moves `kg` from one item to another of the same partition key, and answers with what is left.
function transfer(fromId, toId, kg) {
    if (fromId === toId || !(kg > 0)) throw new Error(400, "Give two items and a weight above 0.");
    add(fromId, -kg, (from) => add(toId, kg, () => __.response.setBody(from.kg)));
}

function add(id, kg, next) {
    const accepted = __.readDocument(`${__.getAltLink()}/docs/${id}`, (error, item) => {
        if (error) throw error;
        item.kg += kg;
        if (item.kg < 0) throw new Error(412, `${id} holds too little.`);
        const written = (error) => {
            if (error) throw error;
            next(item);
        };
        if (!__.replaceDocument(item._self, item, written)) giveUp();
    });
    if (!accepted) giveUp();
}

// Returning would commit half of the transfer.
function giveUp() {
    throw new Error(449, "The time ran out. Try again.");
}
