// Creates as many of `items` as one run has time for, and answers with how many are there now.
// Call it again with the rest. It passes over conflicts, so a run whose answer is lost can be repeated.
function importItems(items) {
    const step = (done) => {
        __.response.setBody(done);
        if (done === items.length) return;
        // A call that is not accepted has no callback, so the run ends and commits.
        __.createDocument(__.getSelfLink(), items[done], (error) => {
            if (error && error.number !== ErrorCodes.Conflict) throw error;
            step(done + 1);
        });
    };
    step(0);
}
