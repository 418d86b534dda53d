// Rare names and terms, each in a sentence, all written by a model. The term is in braces.
const parse = (lines: string): { term: string; sentence: string }[] =>
  lines
    .trim()
    .split(/\n\s*/)
    .map((line) => ({ term: /\{(.*)\}/.exec(line)?.[1] ?? '', sentence: line.replace(/[{}]/g, '') }));

/** The matcher's thresholds were chosen on these. */
export const TUNING = parse(`
  The doctor switched me to {Xarelto} last spring.
  I take {lisinopril} every morning with breakfast.
  She needs a refill of {atorvastatin} before Friday.
  Is {Ozempic} covered by my plan?
  He was given {metoprolol} after the surgery.
  The pharmacy has run out of {Eliquis} again.
  We moved the dashboards to {Grafana} this year.
  Our cluster runs on {Kubernetes} in two regions.
  The messages go through {Twilio} before they reach us.
  We keep the events in {ClickHouse} for a month.
  The agent is built with {Pipecat} and a small model.
  Please deploy it on {Vercel} tonight.
  I would like to speak with {Okonkwo} in billing.
  Please ask {Kowalczyk} to call me back.
  The appointment is with {Doctor Venkatesan} on Monday.
  My name is {Anneliese Brandt} and I have a question.
  Send the contract to {Thaddeus} when it is ready.
  The meeting with {Yevgenia} was moved again.
  We are driving to {Schenectady} in the morning.
  The parcel went to {Poughkeepsie} by mistake.
  She grew up near {Ljubljana} and moved here later.
  I ordered the {Zentrova} blender last week.
  My {Quillbrook} account has been locked.
  The {Norvane} router keeps dropping the connection.
  Can I pay with {Klarna} at the checkout?
  They diagnosed {diverticulitis} at the clinic.
  I would like the {gochujang} sauce on the side.
  We bought the {Husqvarna} mower in April.
  The invoice came from {Brightwyn} yesterday.
  Ask {Marisol Quintero} about the refund.
  My mother takes {levothyroxine} for her thyroid.
  The nurse mentioned {Jardiance} as another choice.
  I stopped the {gabapentin} because it made me dizzy.
  They want to start him on {Keytruda} next month.
  Does {omeprazole} interact with anything else?
  She has been on {Humira} for three years.
  I need more {sertraline} before I travel.
  The vet prescribed {Apoquel} for the itching.
  He had a dose of {ondansetron} in the ambulance.
  We send the traces to {Datadog} at the moment.
  The backend uses {Supabase} for storage.
  All the secrets are kept by {HashiCorp} for us.
  The calls are routed by {Telnyx} in Europe.
  We replaced the old queue with {Redpanda} in June.
  The model was trained with {PyTorch} on one machine.
  Our tickets are all in {Zendesk} now.
  The site sits behind {Akamai} for speed.
  Please transfer me to {Adebayo} in sales.
  I spoke to {Krzysztof} about this yesterday.
  The form was signed by {Ishikawa} last week.
  This is {Priyanka Raghavan} calling about my order.
  Tell {Bartholomew Finch} that I will be late.
  My case worker is {Oyelaran} at the city office.
  The policy is in the name of {Gwendolyn Pruitt} and her son.
  Has {Mireille} sent the drawings yet?
  I have a booking under {Szabo} for tonight.
  Our contact there is {Takahashi} in the legal team.
  We are staying in {Kissimmee} for the week.
  The truck is stuck outside {Tuscaloosa} right now.
  They opened an office in {Wollongong} last year.
  My flight connects through {Reykjavik} on the way home.
  The store in {Waukesha} closes early.
  I signed up for {Lumivex} during the sale.
  The {Corvanta} card was declined this morning.
  Is the {Aerolith} jacket back in stock?
  We get our internet from {Fibrelynx} at home.
  Please cancel my {Vantiqo} subscription today.
  The {Solmara} cream gave me a rash.
  He suffers from {costochondritis} in the winter.
  The scan showed {spondylosis} in the neck.
  Add some {zaatar} to the bread before baking.
  I drive a {Koenigsegg} only in my dreams.
  The {Miele} dishwasher is leaking again.
  We ordered the {Breville} kettle in silver.
  The claim is with {Aetna} at the moment.
  Our payroll goes through {Paylocity} every month.
  The lesson covers {Dijkstra} and shortest paths.
  I met {Rosalind Achterberg} at the conference.
  The tour ends in {Oaxaca} on Sunday.
  Could you check the {Tessaly} order for me?
`);

/** What the model heard in these was not looked at while choosing them. */
export const HELD_OUT = parse(`
  The cardiologist added {amlodipine} to my list.
  I get a shot of {Dupixent} every other week.
  Is there a cheaper form of {Trulicity} on the market?
  She reacted badly to {clindamycin} as a child.
  He takes {tamsulosin} before bed.
  They replaced my {losartan} with something else.
  The clinic gave her {Paxlovid} right away.
  I ran out of {duloxetine} on Tuesday.
  Does the plan pay for {Skyrizi} at all?
  My son uses {albuterol} when he runs.
  The label says {pantoprazole} twice a day.
  We tried {Lamictal} for about a year.
  The biopsy pointed to {sarcoidosis} in the lung.
  She was treated for {labyrinthitis} in March.
  We store the vectors in {Qdrant} for search.
  The jobs are scheduled by {Dagster} overnight.
  Our login page is run by {Okta} these days.
  The front end is hosted on {Netlify} for free.
  All the alerts go to {PagerDuty} first.
  We keep customer notes in {HubSpot} now.
  The service mesh is {Istio} in both regions.
  They moved the warehouse to {Databricks} last fall.
  The designs are shared in {Figma} with the team.
  We manage the servers with {Ansible} and a few scripts.
  Payments are handled by {Adyen} in Europe.
  The calls come in through {Vonage} at night.
  Please put me through to {Nakagawa} in accounts.
  The account holder is {Chidi Obafemi} and his wife.
  I was told to ask for {Subramanian} at the desk.
  This is {Ingrid Halvorsen} returning your call.
  The letter came from {Papadopoulos} and partners.
  My dentist is {Doctor Farrokhzad} on the second floor.
  Tell {Leopoldo} that the van is ready.
  The order was placed by {Tamsin Ashgrove} on Friday.
  I left a message for {Dimitrov} this morning.
  Our landlord is {Abernathy} and he lives upstairs.
  Is {Katarzyna} in the office today?
  The reservation is under {Villanueva} for six people.
  We are moving to {Ronkonkoma} in the spring.
  The driver is waiting in {Opelika} for the trailer.
  She teaches at a school in {Pflugerville} now.
  The ferry leaves from {Anacortes} at noon.
  They have a plant near {Coimbatore} as well.
  My cousin lives in {Toowoomba} with her dog.
  I bought the {Veltrano} sofa in gray.
  The {Orbexa} app keeps logging me out.
  Can you renew my {Halcyra} membership?
  Our alarm system is from {Sentrivo} I think.
  The {Marlowick} branch was closed today.
  I need a filter for my {Purezza} machine.
  We switched our power to {Enervia} in May.
  The {Kestrelon} drone will not charge.
  My policy with {Assurant} ends next month.
  The {Ryobi} drill came without a battery.
  I sent the money with {Remitly} yesterday.
  We booked the cabin on {Vacasa} last week.
  The soup needs more {galangal} and lime.
  Bring a jar of {harissa} from the store.
  The test looks for {troponin} in the blood.
  He plays the {bandoneon} in a small band.
`);

/** Each sentence says one word, and the term after it is another that lies near it. */
const withNeighbours = (lines: string): { term: string; sentence: string }[] =>
  lines
    .trim()
    .split(/\n\s*/)
    .map((line) => line.split(' | '))
    .map(([sentence = '', term = '']) => ({ term, sentence }));

export const TUNING_NEIGHBOURS = withNeighbours(`
  The driver was uninsured at the time. | insured
  She has a history of hypotension. | hypertension
  I take vitamin C in the winter. | C++
  The scan showed hyperthyroidism again. | hypothyroidism
  He was given hydroxyzine for the itching. | hydralazine
  They started her on Celexa last year. | Celebrex
  I take prednisone every morning. | prednisolone
  The payment is nonrefundable after Monday. | refundable
  The result was atypical for his age. | typical
  I spoke to Kristen about the bill. | Kirsten
  We are flying to Austria in June. | Australia
  Please ask Daniel to call me. | Danielle
  The patient is asymptomatic today. | symptomatic
  She needs a refill of clonidine. | Klonopin
  The account was deactivated on Friday. | reactivated
  He has an intracranial bleed. | extracranial
  I took a lift to the top floor. | Lyft
  We met Mister Johnson at the bank. | Johnston
  The blood test showed hypokalemia. | hyperkalemia
  Send it to Francis in the morning. | Francesca
  The office is in Columbia now. | Columbus
  The charge was unauthorized. | authorized
  My doctor prescribed tramadol for the pain. | trazodone
  They live near Boston with their son. | Bolton
`);

export const HELD_OUT_NEIGHBOURS = withNeighbours(`
  The claim was disallowed by the bank. | allowed
  He was treated for hypoglycemia last night. | hyperglycemia
  The growth is inoperable they said. | operable
  I take Zyrtec when the pollen is bad. | Zantac
  She is on metformin for her sugar. | metronidazole
  They gave him lorazepam in the ward. | alprazolam
  I have been on fluoxetine for years. | duloxetine
  The nurse brought some dopamine. | dobutamine
  He needs an infusion of cisplatin. | carboplatin
  The patient was extubated this morning. | intubated
  She has dysphagia after the stroke. | dysphasia
  The loan is unsecured for now. | secured
  My subscription was discontinued. | continued
  We use a microservice for that. | macroservice
  The call is asynchronous by default. | synchronous
  The disk was unencrypted when we found it. | encrypted
  Please tell Andrea that I called. | Andrew
  I had lunch with Mario on Sunday. | Maria
  The letter is for Missus Peterson. | Patterson
  Ask Brandon about the delivery. | Brendan
  We have a supplier in Slovenia. | Slovakia
  She was born in Gambia and grew up here. | Zambia
  The meeting is with Alexandra at noon. | Alexander
  He moved to Charleston last year. | Charlestown
  I wrote the program in C last week. | C#
  We sat by the stream after lunch. | Streem
  Put the flower on the table. | Flowr
  There is some slack in the rope. | Slaq
  The rate is preapproved for a month. | approved
  I drive a Honda to work. | Hyundai
`);
